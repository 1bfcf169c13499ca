#include "data/example_text.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <sstream>
#include <thread>

#include "data/download.h"
#include "tests/data/fixtures.h"

namespace headroom::data {
namespace {

// Answers one request on the loopback interface.
class Server {
 public:
  explicit Server(std::string response) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    setenv("no_proxy", "127.0.0.1", 1);
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    if (bind(socket_, reinterpret_cast<sockaddr*>(&address), size) != 0 || listen(socket_, 1) != 0 ||
        getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size) != 0) {
      throw std::runtime_error("cannot listen on the loopback interface");
    }
    url = fmt::format("http://127.0.0.1:{}/input.txt", ntohs(address.sin_port));
    thread_ = std::thread([this, response = std::move(response)] {
      const int client = accept(socket_, nullptr, nullptr);
      std::array<char, 4096> request{};
      recv(client, request.data(), request.size(), 0);
      send(client, response.data(), response.size(), MSG_NOSIGNAL);
      close(client);
    });
  }
  ~Server() {
    shutdown(socket_, SHUT_RDWR);
    thread_.join();
    close(socket_);
  }

  std::string url;

 private:
  int socket_;
  std::thread thread_;
};

// The example in FIPS 180.
constexpr const char* sha256_of_abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

using DownloadTest = DataTest;

TEST_F(DownloadTest, KeepsAFileWithTheRightChecksum) {
  fs::create_directory(path("my data"));
  download(Server("HTTP/1.0 200 OK\r\n\r\nabc").url, sha256_of_abc, path("my data/a.txt"));
  EXPECT_EQ(read_file(path("my data/a.txt")), "abc");
  EXPECT_EQ(std::distance(fs::directory_iterator(path("my data")), {}), 1);
}

TEST_F(DownloadTest, LeavesNothingAfterAFailure) {
  const auto fails = [&](const char* response, const char* words) {
    return refuses<Failure>([&] { download(Server(response).url, sha256_of_abc, path("a.txt")); }, words);
  };
  EXPECT_TRUE(fails("HTTP/1.0 200 OK\r\n\r\n<html>Sign in</html>", "wrong checksum"));
  EXPECT_TRUE(fails("HTTP/1.0 404 Not Found\r\n\r\nabc", "cannot download"));
  EXPECT_TRUE(fails("HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nab", "cannot download"));
  EXPECT_TRUE(fs::is_empty(path("")));
}

TEST(ExampleText, IsRepeatableAndVaried) {
  const std::string text = example_text();
  EXPECT_EQ(text, example_text());
  EXPECT_NEAR(text.size(), 150'000, 1'000);
  EXPECT_EQ(text.find_first_of("<>"), std::string::npos);
  std::set<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.insert(line);
  EXPECT_GT(lines.size(), std::ranges::count(text, '\n') / 2);
}

}  // namespace
}  // namespace headroom::data
