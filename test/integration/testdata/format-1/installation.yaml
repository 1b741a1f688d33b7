# yaml-language-server: $schema=../schemas/installation.schema.json
# (In a copy at the top of the checkout, that path starts with ./ instead.)
#
# An installation with one repository and two profiles. docs/installation-file.md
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
    secrets: ["dev-*", "staging-*"]
    previewSecrets: ["dev-*"]               # what pull requests may read
    preview: {policies: [ReadOnlyAccess]}
    apply: {policies: [PowerUserAccess]}

  production:
    stacks: ["*/prod"]
    secrets: ["prod-*"]
    tags: ["v*"]
    approval: destructive                   # whatever stackrun.yaml says
    cpu: 2048
    memory: 4096
    # Programs choose this account with `aws:profile: shop`.
    awsProfiles:
      shop:
        preview: arn:aws:iam::222222222222:role/stackrun-preview
        apply: arn:aws:iam::222222222222:role/stackrun-apply
