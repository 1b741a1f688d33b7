"""A policy pack that refuses content in capitals. It speaks Pulumi's analyzer protocol itself."""

from concurrent import futures

import grpc
from google.protobuf import empty_pb2
from pulumi.runtime.proto import analyzer_pb2, analyzer_pb2_grpc, plugin_pb2

PACK, POLICY = "manners", "no-shouting"


class Pack(analyzer_pb2_grpc.AnalyzerServicer):
    def GetPluginInfo(self, request, context):
        return plugin_pb2.PluginInfo(version="1.0.0")

    def GetAnalyzerInfo(self, request, context):
        policy = analyzer_pb2.PolicyInfo(name=POLICY, enforcementLevel=analyzer_pb2.MANDATORY)
        return analyzer_pb2.AnalyzerInfo(name=PACK, version="1.0.0", supportsConfig=True, policies=[policy])

    def Configure(self, request, context):
        return empty_pb2.Empty()

    def Analyze(self, request, context):
        response = analyzer_pb2.AnalyzeResponse()
        content = dict(request.properties.items()).get("content", "")
        if content.isupper():
            response.diagnostics.add(
                policyPackName=PACK,
                policyName=POLICY,
                enforcementLevel=analyzer_pb2.MANDATORY,
                urn=request.urn,
                message=f"it shouts {content}",
            )
        return response


server = grpc.server(futures.ThreadPoolExecutor())
analyzer_pb2_grpc.add_AnalyzerServicer_to_server(Pack(), server)
port = server.add_insecure_port("127.0.0.1:0")
server.start()
print(port, flush=True)
server.wait_for_termination()
