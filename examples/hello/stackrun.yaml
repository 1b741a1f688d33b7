version: 1

stacks:
  - dir: infra
    stack: dev
    config:
      greeting: Hello
