package infra

import (
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
)

// addGateways adds the HTTP APIs, still without their functions, so that the guard can name them.
// An HTTP API sends a function the same event as a function URL does, with the host name
// that the browser used. The dashboard's cookies and its check of origins depend on that.
func (b *builder) addGateways() {
	b.gateways = map[string]awsapigatewayv2.CfnApi{}
	add := func(id, function string) {
		b.gateways[function] = awsapigatewayv2.NewCfnApi(b.Construct, &id, &awsapigatewayv2.CfnApiProps{Name: new(b.name(function)), ProtocolType: new("HTTP")})
	}
	hosting := b.in.Hosting
	if hosting.APIGateway {
		add("WebhookGateway", "webhook")
	}
	if hosting.APIGateway || hosting.Domain.Name != "" {
		add("ApiGateway", "api")
	}
	if hosting.Domain.Name != "" {
		b.addDomain()
	}
}

func (b *builder) addDomain() {
	settings := b.in.Hosting.Domain
	domain := awsapigatewayv2.NewCfnDomainName(b.Construct, new("Domain"), &awsapigatewayv2.CfnDomainNameProps{
		DomainName: &settings.Name,
		DomainNameConfigurations: []*awsapigatewayv2.CfnDomainName_DomainNameConfigurationProperty{{
			CertificateArn: &settings.Certificate, EndpointType: new("REGIONAL"), SecurityPolicy: new("TLS_1_2"),
		}},
	})
	awsapigatewayv2.NewCfnApiMapping(b.Construct, new("DomainMapping"), &awsapigatewayv2.CfnApiMappingProps{
		ApiId: b.gateways["api"].Ref(), DomainName: domain.Ref(), Stage: new("$default"),
	})
	b.DomainTarget = domain.AttrRegionalDomainName()
}

// expose makes a function public, and returns its generated address. The function checks
// signatures and tokens itself: a Git host cannot sign for IAM.
func (b *builder) expose(name string, function awslambda.Function) *string {
	gateway := b.gateways[name]
	if gateway != nil {
		// A target gives the API its one route, and the stage $default.
		gateway.SetTarget(function.FunctionArn())
		function.AddPermission(new("Gateway"), &awslambda.Permission{
			Principal: awsiam.NewServicePrincipal(new("apigateway.amazonaws.com"), nil), SourceArn: new(arn("execute-api", *gateway.Ref()+"/*")),
		})
	}
	if b.in.Hosting.APIGateway {
		return new(*gateway.AttrApiEndpoint() + "/")
	}
	return function.AddFunctionUrl(&awslambda.FunctionUrlOptions{AuthType: awslambda.FunctionUrlAuthType_NONE}).Url()
}

// gatewayARNs returns what a task must not edit, or it could lead people's tokens elsewhere.
func (b *builder) gatewayARNs() []string {
	var paths, arns []string
	for _, name := range slices.Sorted(maps.Keys(b.gateways)) {
		paths = append(paths, "/apis/"+*b.gateways[name].Ref())
	}
	if domain := b.in.Hosting.Domain.Name; domain != "" {
		paths = append(paths, "/domainnames/"+domain)
	}
	for _, path := range paths {
		own := fmt.Sprintf("arn:%s:apigateway:%s::%s", *awscdk.Aws_PARTITION(), region(), path)
		arns = append(arns, own, own+"/*")
	}
	return arns
}
