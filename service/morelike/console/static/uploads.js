// Adding the files that a person chooses or drops.

import { call, encoded } from "./api.js";

const AT_ONCE = 4;

async function* below(entry) {
  if (entry.name.startsWith(".")) return;
  if (entry.isFile) {
    yield [entry.fullPath.slice(1), await new Promise((done, fail) => entry.file(done, fail))];
    return;
  }
  const reader = entry.createReader();
  for (let batch; (batch = await new Promise((done) => reader.readEntries(done))).length; ) {
    for (const child of batch) yield* below(child);
  }
}

export const named = (files) => [...files].map((file) => [file.name, file]);

// [id, file] for each dropped file, and for each file in a dropped folder.
export async function dropped(transfer) {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  const files = entries.length ? [] : named(transfer.files);
  for (const entry of entries) for await (const file of below(entry)) files.push(file);
  return files;
}

// Cameras reuse names, so a file never replaces another picture: it gets a number instead.
async function freeId(collection, name, file) {
  const hash = await crypto.subtle?.digest("SHA-256", await file.arrayBuffer());
  const hex = [...new Uint8Array(hash)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  for (let number = 1; ; number += 1) {
    const imageId = number > 1 ? `${name} (${number})` : name;
    const { image } = await call("GetImage", { collection, imageId }).catch((error) => {
      if (error.reason === "NOT_FOUND") return {};
      throw error;
    });
    if (!image || (image.searchable ? image.sha256 === hex : image.error)) return imageId;
  }
}

// Resolves to the [id, reason] of each file that was refused.
export async function upload(collection, files, onProgress) {
  const [waiting, refused] = [[...files], []];
  const work = async () => {
    while (waiting.length) {
      const [name, file] = waiting.shift();
      try {
        const picture = await encoded(file);
        const imageId = await freeId(collection, name, file);
        await call("AddImage", { collection, imageId, picture, noWait: true });
      } catch (error) {
        refused.push([name, error.message]);
      }
      onProgress(files.length - waiting.length);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return refused;
}
