// Usage: node serve.js MODULES SETTINGS
//
// Runs oidc-provider on loopback, and prints its issuer. SETTINGS is a JSON file, which
// OIDCSettings in test/harness describes.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";

const [modules, file] = process.argv.slice(2);
const { default: Provider } = await import(pathToFileURL(`${modules}/oidc-provider/lib/index.js`));
const settings = () => JSON.parse(readFileSync(file, "utf8"));

function start(issuer) {
  const provider = new Provider(issuer, {
    clients: [{ client_id: "stackrun", client_secret: "client-secret", redirect_uris: [settings().redirect] }],
    claims: { email: ["email", "email_verified"], groups: ["groups"] },
    pkce: { required: () => true },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...settings().accounts[sub] }) }),
  });
  // Its forms would have a browser fetch a font from the internet.
  provider.use(async (context, next) => {
    await next();
    if (typeof context.body === "string") context.body = context.body.replace(/@import url\(.*\);/, "");
  });
  return provider.callback();
}

let issuer, handle;
const server = createServer((request, response) => {
  const trouble = request.url === "/token" && settings().trouble;
  if (trouble === "hang up") return request.socket.destroy();
  if (trouble) return response.writeHead(Number(trouble)).end();
  handle ??= start(issuer);
  handle(request, response);
});
server.listen(0, "127.0.0.1", () => {
  issuer = `http://127.0.0.1:${server.address().port}`;
  console.log(`issuer ${issuer}`);
});
