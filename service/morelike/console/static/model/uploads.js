// Adding files. Each goes to the collection that was open when it was chosen.
//
// `state.upload` is { waiting, sending, added, known, refused } while any is left.

import { base64Of, call, post, sleep } from "./api.js";
import { createCollection, DEFAULT_COLLECTION } from "./collections.js";
import { forgetRefusals, noteRefusals } from "./failures.js";
import { tell } from "./notices.js";
import { refreshNow } from "./refresh.js";
import { tabStorage } from "./storage.js";
import { state, update } from "./store.js";
import { number, plural, sentence } from "./text.js";

const AT_ONCE = 3;
const QUEUED_MILLISECONDS = 500;

function hashOf(job) {
  job.hash ??= base64Of(job.file).then((data) => post("file/sha256", { data }));
  return job.hash;
}

async function findImage(collection, imageId) {
  try {
    return (await call("GetImage", { collection, imageId })).image;
  } catch (error) {
    if (error.reason === "NOT_FOUND") return null;
    throw error;
  }
}

// Whether the id holds this very file. Null if it has no picture, and none is coming.
async function holdsFile(job, imageId) {
  for (;;) {
    const image = await findImage(`collections/${job.collection}`, imageId);
    if (image?.searchable) return image.sha256 === (await hashOf(job));
    if (image?.state !== "IMAGE_STATE_QUEUED") return null;
    await sleep(QUEUED_MILLISECONDS); // The server tells a file's hash only once a worker has read it.
  }
}

// False if another upload, of this tab or any other, has just taken the id.
async function addIfAbsent(job, imageId) {
  const request = { collection: `collections/${job.collection}`, imageId, picture: await base64Of(job.file) };
  try {
    await call("AddImage", { ...request, noWait: true, onlyIfAbsent: true });
    return true;
  } catch (error) {
    if (error.reason === "ALREADY_EXISTS") return false;
    throw error;
  }
}

// Cameras reuse names, so a file never replaces another picture: it gets a number instead.
async function add(job) {
  for (let count = 1; ; ) {
    const imageId = count > 1 ? `${job.name} (${count})` : job.name;
    const isSame = await holdsFile(job, imageId);
    if (isSame) return "known";
    if (isSame === false) count += 1;
    else if (await addIfAbsent(job, imageId)) return "added";
  }
}

function finish({ added, known, refused }) {
  const parts = [`${plural(added, "picture")} uploaded`];
  if (known) parts.push(`${number(known)} already there`);
  if (refused) parts.push(`${number(refused)} failed`);
  update({ upload: null });
  tell(`${parts.join(", ")}.`, { isError: refused > 0 });
  refreshNow();
}

function sendWaiting() {
  const { upload } = state;
  while (upload.waiting.length && upload.sending.size < AT_ONCE) send(upload.waiting.shift());
  if (!upload.sending.size) finish(upload);
  update();
}

async function send(job) {
  const { upload } = state;
  upload.sending.add(job);
  try {
    const outcome = await add(job);
    upload[outcome] += 1;
  } catch (error) {
    upload.refused += 1;
    noteRefusals(job.collection, [[job.name, error.message]]);
  }
  upload.sending.delete(job);
  sendWaiting();
}

function enqueue(collection, files) {
  forgetRefusals(collection, files.map(([name]) => name));
  state.upload ??= { waiting: [], sending: new Set(), added: 0, known: 0, refused: 0 };
  for (const [name, file] of files) state.upload.waiting.push({ collection, name, file });
  sendWaiting();
}

// `files` has [name, File] for each. On a server with no collection, it makes the first.
export async function addFiles(files, collection = state.address.collection) {
  if (!files.length) return;
  update({ notice: null });
  if (collection) return enqueue(collection, files);
  update({ filesAwaitingModel: state.filesAwaitingModel + files.length });
  try {
    await createCollection(DEFAULT_COLLECTION, "default");
    enqueue(DEFAULT_COLLECTION, files);
  } catch (error) {
    if (error.reason === "ALREADY_EXISTS") enqueue(DEFAULT_COLLECTION, files);
    else tell(sentence(error.message), { isError: true, retry: () => addFiles(files) });
  } finally {
    update({ filesAwaitingModel: state.filesAwaitingModel - files.length });
  }
}

// A page cannot keep files over a reload, but it can say afterwards which are missing.
export function noteUnsentFiles() {
  const jobs = state.upload ? [...state.upload.sending, ...state.upload.waiting] : [];
  tabStorage.set("unsent", jobs.map(({ collection, name }) => [collection, name]));
}

export function recallUnsentFiles() {
  const unsent = tabStorage.get("unsent") ?? [];
  tabStorage.remove("unsent");
  for (const collection of new Set(unsent.map(([each]) => each))) {
    const names = unsent.filter(([each]) => each === collection).map(([, name]) => name);
    forgetRefusals(collection, names);
    noteRefusals(collection, names.map((name) => [name, "the page was closed during its upload; add it again"]));
  }
}
