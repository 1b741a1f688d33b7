version: 1

stacks:
  - stack: dev
    config:
      greeting: Hello
