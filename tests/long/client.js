// node client.js PROTO_FOLDER ADDRESS PICTURE... prints the best ids before and after a removal.
const { readFileSync } = require("node:fs");
const { promisify } = require("node:util");
const grpc = require("@grpc/grpc-js");
const loader = require("@grpc/proto-loader");

const [protos, address, ...pictures] = process.argv.slice(2);
const files = ["collections", "images", "retrieval"].map((name) => `morelike/v1/${name}.proto`);
const api = grpc.loadPackageDefinition(loader.loadSync(files, { includeDirs: [protos] })).morelike.v1;

function call(service, method, request) {
  const stub = new api[service](address, grpc.credentials.createInsecure());
  return promisify(stub[method].bind(stub))(request);
}

async function main() {
  const collection = "collections/node";
  await call("CollectionService", "CreateCollection", { collectionId: "node" });
  for (const [n, path] of pictures.entries()) {
    const picture = readFileSync(path);
    await call("ImageService", "AddImage", { collection, imageId: `${n}`, picture });
  }
  const examples = [{ imageId: "0" }];
  const started = await call("RetrievalService", "Query", { collection, examples });
  const session = started.round.session.name;
  const { round } = await call("RetrievalService", "GiveFeedback", { session, irrelevantIds: ["1"] });
  await call("ImageService", "RemoveImages", { collection, imageIds: ["2"] });
  const page = await call("RetrievalService", "ListResults", { session });
  console.log(JSON.stringify([round, page].map(({ results }) => results.map((hit) => hit.imageId))));
}

main();
