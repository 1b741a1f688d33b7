name: hello-kubernetes
runtime: yaml

config:
  greeting:
    type: string

resources:
  message:
    type: kubernetes:core/v1:ConfigMap
    properties:
      metadata:
        namespace: hello
      data:
        message: ${greeting}, world

outputs:
  message: ${message.data["message"]}
