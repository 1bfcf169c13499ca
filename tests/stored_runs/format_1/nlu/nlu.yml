nlu:
- intent: greet
  examples: |
    - hi
    - hi you
- intent: go
  examples: |
    - to [sea](place)
    - go to [bay](place)
