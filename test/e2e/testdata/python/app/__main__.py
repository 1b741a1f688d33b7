import pulumi
import words

file = pulumi.CustomResource("testcloud:index:File", "app", {"name": "app", "content": words.WORD})
pulumi.export("word", file.content)
