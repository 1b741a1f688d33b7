// Usage: node simulate.js NODE_MODULES < {account, policies: {role: [document]}, requests}
// Prints IAM's decision on each request, or what kept it from making one.
import { readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";

const { runSimulation } = createRequire(realpathSync(process.argv[2]))("@cloud-copilot/iam-simulate");
const { account, policies, requests } = JSON.parse(readFileSync(0, "utf8"));

const decisions = [];
for (const { role, action, resource, context } of requests) {
  const outcome = await runSimulation(
    {
      request: {
        principal: `arn:aws:sts::${account}:assumed-role/${role.split("/").pop()}/session`,
        action,
        resource: { resource, accountId: account },
        contextVariables: context ?? {},
      },
      identityPolicies: policies[role].map((policy, i) => ({ name: `policy${i}`, policy })),
      serviceControlPolicies: [],
      resourceControlPolicies: [],
    },
    {},
  );
  // A misspelt context key would be ignored, and ForAllValues then allows.
  const ignored = outcome.result?.ignoredContextKeys ?? [];
  if (outcome.resultType === "error") decisions.push(`error: ${JSON.stringify(outcome.errors)}`);
  else if (ignored.length > 0) decisions.push(`ignored context keys: ${ignored}`);
  else decisions.push(outcome.overallResult);
}
console.log(JSON.stringify(decisions));
