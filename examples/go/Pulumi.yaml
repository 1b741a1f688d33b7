name: hello-go
runtime: go
