# yaml-language-server: $schema=../schemas/installation.schema.json
# (In a copy one folder up, that path starts with ./ instead.)
#
# An installation with one repository and two profiles. docs/reference/installation.md
# explains every key.
version: 1
name: stackrun
alarmEmail: platform@example.com

hosts:
  github:
    token: {secret: github-token}           # posts statuses and comments
    readToken: {secret: github-read-token}  # reads code; runners get this one
    webhookSecret: {secret: github-webhook}

repositories:
  - acme/infra

profiles:
  default:
    stacks: ["*/dev", "*/staging"]
    runtime: nodejs                         # a small image; leave it out to get every language
    secrets: ["dev-*", "staging-*"]
    previewSecrets: ["dev-*"]               # what pull requests may read
    # Deploys may manage these services, and previews may read their settings. This list is
    # the default. For containers, add vpc, ecs, ecr and elb. See docs/aws-roles.md.
    allow: [s3, lambda, logs, dynamodb, sqs, sns, eventbridge, apigateway]

  production:
    stacks: ["*/prod"]
    secrets: ["prod-*"]
    tags: ["v*"]
    approval: destructive                   # whatever stackrun.yaml says
    runtime: nodejs
    cpu: 2048
    # Programs choose this account with `aws:profile: shop`.
    awsProfiles:
      shop:
        preview: arn:aws:iam::222222222222:role/stackrun-preview
        apply: arn:aws:iam::222222222222:role/stackrun-apply
        trail: arn:aws:iam::222222222222:role/stackrun-trail
