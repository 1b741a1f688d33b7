# Deploy this in each account that stackrun deploys to, once for each profile that may use
# the account. docs/accounts.md has the steps.
AWSTemplateFormatVersion: "2010-09-09"
Description: The roles through which one stackrun profile previews and deploys in this account.

Parameters:
  PreviewTaskRole:
    Type: String
    Description: The profile's previewRole, from the parameter /NAME/profiles/PROFILE in stackrun's account.
    AllowedPattern: ^arn:aws[a-z-]*:iam::\d{12}:role/[\w+=,.@/-]+$
    ConstraintDescription: must be the ARN of one role
  ApplyTaskRole:
    Type: String
    Description: The profile's applyRole, from the same parameter.
    AllowedPattern: ^arn:aws[a-z-]*:iam::\d{12}:role/[\w+=,.@/-]+$
    ConstraintDescription: must be the ARN of one role
  ApiRole:
    Type: String
    Description: The output ApiRole of stackrun's CloudFormation stack. Without it there is no role to look up who caused drift.
    Default: ""
    AllowedPattern: ^(arn:aws[a-z-]*:iam::\d{12}:role/[\w+=,.@/-]+)?$
    ConstraintDescription: must be the ARN of one role
  Name:
    Type: String
    Description: The roles are called NAME-preview, NAME-apply and NAME-trail.
    Default: stackrun
    AllowedPattern: ^[\w+=,.@-]{1,56}$
  PreviewPolicies:
    Type: CommaDelimitedList
    Description: >-
      The ARNs of the managed policies for previews and drift checks. Any pull request's code gets these rights.
      Without any, the role gets ViewOnlyAccess, which lists resources and reads no data.
    Default: ""
  ApplyPolicies:
    Type: CommaDelimitedList
    Description: The ARNs of the managed policies for deploys. Without any, the role gets ViewOnlyAccess, and can change nothing.
    Default: ""
  PermissionsBoundary:
    Type: String
    Description: The ARN of a permissions boundary for the roles, if your company requires one.
    Default: ""

Rules:
  PreviewsCannotApply:
    Assertions:
      - Assert: {"Fn::Not": [{"Fn::Equals": [{Ref: PreviewTaskRole}, {Ref: ApplyTaskRole}]}]}
        AssertDescription: PreviewTaskRole and ApplyTaskRole must differ, or a pull request could deploy.

Conditions:
  NoPreviewPolicies: {"Fn::Equals": [{"Fn::Join": ["", {Ref: PreviewPolicies}]}, ""]}
  NoApplyPolicies: {"Fn::Equals": [{"Fn::Join": ["", {Ref: ApplyPolicies}]}, ""]}
  HasApiRole: {"Fn::Not": [{"Fn::Equals": [{Ref: ApiRole}, ""]}]}
  NoBoundary: {"Fn::Equals": [{Ref: PermissionsBoundary}, ""]}

Resources:
  Preview:
    Type: AWS::IAM::Role
    Properties:
      RoleName: {"Fn::Sub": "${Name}-preview"}
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {AWS: {Ref: PreviewTaskRole}}}
      ManagedPolicyArns:
        Fn::If:
          - NoPreviewPolicies
          - [{"Fn::Sub": "arn:${AWS::Partition}:iam::aws:policy/job-function/ViewOnlyAccess"}]
          - {Ref: PreviewPolicies}
      PermissionsBoundary: {"Fn::If": [NoBoundary, {Ref: "AWS::NoValue"}, {Ref: PermissionsBoundary}]}

  Apply:
    Type: AWS::IAM::Role
    Properties:
      RoleName: {"Fn::Sub": "${Name}-apply"}
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {AWS: {Ref: ApplyTaskRole}}}
      ManagedPolicyArns:
        Fn::If:
          - NoApplyPolicies
          - [{"Fn::Sub": "arn:${AWS::Partition}:iam::aws:policy/job-function/ViewOnlyAccess"}]
          - {Ref: ApplyPolicies}
      PermissionsBoundary: {"Fn::If": [NoBoundary, {Ref: "AWS::NoValue"}, {Ref: PermissionsBoundary}]}

  # CloudTrail's events hold the parameters of everyone's calls, and ViewOnlyAccess would show them to pull requests.
  PreviewGuard:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: no-events
      Roles: [{Ref: Preview}]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Deny, Action: "cloudtrail:LookupEvents", Resource: "*"}

  # stackrun's api function lends this one to drift checks of merged code.
  Trail:
    Type: AWS::IAM::Role
    Condition: HasApiRole
    Properties:
      RoleName: {"Fn::Sub": "${Name}-trail"}
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {AWS: {Ref: ApiRole}}}
      Policies:
        - PolicyName: events
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: "cloudtrail:LookupEvents", Resource: "*"}
      PermissionsBoundary: {"Fn::If": [NoBoundary, {Ref: "AWS::NoValue"}, {Ref: PermissionsBoundary}]}

  # Neither of the first two may change those roles, their trust or this stack, whatever its policies allow.
  Guard:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: guard
      Roles: [{Ref: Preview}, {Ref: Apply}]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            NotAction: ["iam:Get*", "iam:List*"]
            Resource: [{"Fn::GetAtt": [Preview, Arn]}, {"Fn::GetAtt": [Apply, Arn]}]
          - {Effect: Deny, Action: "cloudformation:*", Resource: {Ref: "AWS::StackId"}}
          # The CDK's roles trust the whole account, and deploy as its administrator.
          - Effect: Deny
            NotAction: ["iam:Get*", "iam:List*"]
            Resource: {"Fn::Sub": "arn:${AWS::Partition}:iam::*:role/cdk-*-role-*"}
          - Effect: Deny
            Action: ["s3:*", "ecr:*"]
            Resource:
              - {"Fn::Sub": "arn:${AWS::Partition}:s3:::cdk-*-assets-${AWS::AccountId}-*"}
              - {"Fn::Sub": "arn:${AWS::Partition}:ecr:*:${AWS::AccountId}:repository/cdk-*-container-assets-*"}

Outputs:
  Preview:
    Description: The value of preview under awsProfiles in the installation file.
    Value: {"Fn::GetAtt": [Preview, Arn]}
  Apply:
    Description: The value of apply under awsProfiles in the installation file.
    Value: {"Fn::GetAtt": [Apply, Arn]}
  Trail:
    Condition: HasApiRole
    Description: The value of trail under awsProfiles in the installation file.
    Value: {"Fn::GetAtt": [Trail, Arn]}
