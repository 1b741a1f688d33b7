name: hello-typescript
runtime: nodejs
