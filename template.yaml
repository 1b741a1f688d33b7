# For `sam local invoke` only: it has no table, roles or triggers. An installation
# is deployed with the CDK app in infra/, and a test keeps the two in step.
AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: stackrun's functions, for sam local invoke

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [arm64]
    Environment:
      # --env-vars events/env.json can set only the variables that are declared here.
      Variables:
        AWS_ENDPOINT_URL: ""
        STACKRUN_TABLE: ""

Resources:
  Webhook:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      CodeUri: .
      MemorySize: 512
      Timeout: 10

  Dispatch:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      CodeUri: .
      MemorySize: 1024
      Timeout: 180
      Environment:
        Variables:
          STACKRUN_ARTIFACTS: ""
          STACKRUN_CLUSTER: ""
          STACKRUN_URL: ""

  Status:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      CodeUri: .
      MemorySize: 512
      Timeout: 120
      Environment:
        Variables:
          STACKRUN_ARTIFACTS: ""
          STACKRUN_URL: ""

  Clock:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      CodeUri: .
      MemorySize: 1024
      Timeout: 180
      Environment:
        Variables:
          STACKRUN_ARTIFACTS: ""
          STACKRUN_CLUSTER: ""
          STACKRUN_URL: ""

  Api:
    Type: AWS::Serverless::Function
    Metadata: {BuildMethod: makefile}
    Properties:
      CodeUri: .
      MemorySize: 512
      Timeout: 60
      Environment:
        Variables:
          STACKRUN_ARTIFACTS: ""
          STACKRUN_BACKEND: ""
          STACKRUN_TRAIL_ROLE: ""
          STACKRUN_WEBHOOK_URL: ""
