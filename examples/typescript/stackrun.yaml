version: 1

stacks:
  - stack: dev
    ignore: ["**/*.md"]
    config:
      greeting: Hello
