import pulumi
import words

app = pulumi.StackReference(f"{pulumi.get_organization()}/app/{pulumi.get_stack()}")
contents = {"report": app.require_output("word").apply(str.upper), "copy": words.WORD}
for name, content in contents.items():
    pulumi.CustomResource("testcloud:index:File", name, {"name": name, "content": content})
