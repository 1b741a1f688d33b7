"""Keeps a message in Pulumi's built-in Stash, which needs no cloud and no plugin."""

import pulumi

stash = pulumi.Stash("message", input=f"{pulumi.Config().require('greeting')}, world")

pulumi.export("message", stash.input)
