// Starts `mrflow lsp`, which has to be on the editor's PATH.

const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const server = { command: "mrflow", args: ["lsp"] };
  client = new LanguageClient("mrflow", server, { documentSelector: [{ language: "mrflow" }] });
  return client.start();
};

exports.deactivate = () => client?.stop();
