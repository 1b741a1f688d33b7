import * as pulumi from "@pulumi/pulumi";

// Stash is built into Pulumi, so this needs no cloud and no plugin.
const stash = new pulumi.Stash("message", {
    input: `${new pulumi.Config().require("greeting")}, world`,
});

export const message = stash.input;
