name: hello
runtime: yaml
description: Keeps a message in Pulumi's built-in Stash resource, which needs no cloud and no plugin.

config:
  greeting:
    type: string

resources:
  message:
    type: pulumi:index:Stash
    properties:
      input: ${greeting}, world

outputs:
  message: ${message.input}
