package infra

import (
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/jsii-runtime-go"
)

// statement is an IAM statement in the making.
type statement struct {
	effect awsiam.Effect
	// actions are separated by spaces. With except, they are the ones not meant.
	actions   string
	except    bool
	resources []string
	// elsewhere makes the resources the ones not meant.
	elsewhere bool
	condition *condition
}

type condition struct {
	operator, key string
	values        []string
}

func allow(actions string, resources ...string) statement {
	return statement{effect: awsiam.Effect_ALLOW, actions: actions, resources: resources}
}

func allowOutside(actions []string, resources ...string) statement {
	return statement{effect: awsiam.Effect_ALLOW, actions: strings.Join(actions, " "), resources: resources, elsewhere: true}
}

func deny(actions string, resources ...string) statement {
	return statement{effect: awsiam.Effect_DENY, actions: actions, resources: resources}
}

func denyAllBut(actions string, resources ...string) statement {
	return statement{effect: awsiam.Effect_DENY, actions: actions, except: true, resources: resources}
}

func (s statement) when(operator, key string, values ...string) statement {
	s.condition = &condition{operator, key, values}
	return s
}

func (s statement) empty() bool { return len(s.resources) == 0 || s.actions == "" }

// texts returns the resources and the condition's values, any of which may hold tokens.
func (s statement) texts() []string {
	if s.condition == nil {
		return s.resources
	}
	return slices.Concat(s.resources, []string{s.condition.operator, s.condition.key}, s.condition.values)
}

// build leaves out the statements that are empty.
func build(statements ...statement) *[]awsiam.PolicyStatement {
	var built []awsiam.PolicyStatement
	for _, s := range statements {
		if s.empty() {
			continue
		}
		props := &awsiam.PolicyStatementProps{Effect: s.effect}
		if s.elsewhere {
			props.NotResources = jsii.Strings(s.resources...)
		} else {
			props.Resources = jsii.Strings(s.resources...)
		}
		if actions := jsii.Strings(strings.Fields(s.actions)...); s.except {
			props.NotActions = actions
		} else {
			props.Actions = actions
		}
		next := awsiam.NewPolicyStatement(props)
		if c := s.condition; c != nil {
			next.AddCondition(&c.operator, map[string][]string{c.key: c.values})
		}
		built = append(built, next)
	}
	return &built
}

// secretARNs returns where the named secrets are kept.
func (b *builder) secretARNs(names ...string) (parameters, managed []string) {
	for _, name := range names {
		switch where, external := b.in.Secrets[name]; {
		case !external:
			parameters = append(parameters, parameterARN(b.in.SecretParameter(name)))
		case where.Parameter != "":
			parameters = append(parameters, parameterARN(where.Parameter))
		case strings.HasPrefix(where.SecretsManager, "arn:"):
			// Secrets Manager ends an ARN with six random characters, which people often leave off.
			managed = append(managed, where.SecretsManager, where.SecretsManager+"-??????")
		default:
			managed = append(managed, arn("secretsmanager", "secret:"+where.SecretsManager+"-??????"))
		}
	}
	return parameters, managed
}

func parameterARN(name string) string {
	if strings.HasPrefix(name, "arn:") {
		return name
	}
	return arn("ssm", "parameter/"+strings.TrimPrefix(name, "/"))
}

// readSecrets allows reading the named secrets.
func (b *builder) readSecrets(names ...string) []statement {
	parameters, managed := b.secretARNs(names...)
	statements := []statement{allow("ssm:GetParameter", parameters...), allow("secretsmanager:GetSecretValue", managed...)}
	for _, name := range names {
		if _, external := b.in.Secrets[name]; external {
			// Its key is not known here, but can be used only through those two services.
			return append(statements, allow("kms:Decrypt", "*").when("StringLike", "kms:ViaService", "ssm.*.amazonaws.com", "secretsmanager.*.amazonaws.com"))
		}
	}
	return statements
}
