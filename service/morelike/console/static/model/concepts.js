// Saving, reopening, renaming and deleting concepts.

import { call, read } from "./api.js";
import { sendLabels, unsentLabels } from "./labels.js";
import { note, notedSessions, notesOf } from "./notes.js";
import { tell } from "./notices.js";
import { refreshNow } from "./refresh.js";
import { startSession } from "./sessions.js";
import { collectionName, ownName, sessionName, state, update } from "./store.js";

export async function refreshConcepts() {
  const { concepts } = await read("ListConcepts", { collection: collectionName(), pageSize: 1000 });
  update({ concepts });
}

const notesWhenEqual = (session, concept) => ({
  concept: ownName(concept),
  saved: { name: concept.name, etag: session.etag, version: concept.version },
});

export const reopenConcept = (concept) =>
  startSession("ReopenConcept", { concept: concept.name }, (session) => notesWhenEqual(session, concept));

export function isSaved() {
  const { saved } = notesOf(sessionName());
  const concept = state.concepts.find(({ name }) => name === saved?.name);
  return Boolean(concept) && concept.version === saved.version && saved.etag === state.session.etag && !unsentLabels().length;
}

// `how` is empty, { merge: true } or { force: true }. If empty, it never erases another's labels:
// the server can only tell that it would for a concept that this session was once equal to.
export async function saveConcept(conceptId, how = {}) {
  const name = sessionName();
  const replace = notesOf(name).saved?.name === `${collectionName()}/concepts/${conceptId}`;
  await sendLabels();
  let { session } = await call("GetSession", { name });
  const { concept } = await call("SaveConcept", { session: name, conceptId, replace, ...how });
  if (how.merge) ({ session } = await call("GetSession", { name }));
  note(name, notesWhenEqual(session, concept));
  tell(`Saved “${conceptId}”.`);
  refreshNow();
}

// The API has no rename. The old concept goes only once its copy is there and is still equal to it.
export async function renameConcept(concept, conceptId) {
  const [collection, { name }] = [collectionName(), concept];
  const { version } = (await call("GetConcept", { name })).concept;
  const { data } = await call("ExportConcept", { concept: name });
  await call("ImportConcept", { collection, conceptId, data });
  refreshNow();
  await call("DeleteConcept", { name, version }).catch((error) => {
    throw error.reason === "CONFLICT" ? new Error("someone has saved it meanwhile, so it is kept under both names") : error;
  });
  for (const session of notedSessions().filter((each) => each.startsWith(`${collection}/`))) {
    if (notesOf(session).concept === ownName(concept)) note(session, { concept: conceptId, saved: undefined });
  }
  tell(`Renamed “${ownName(concept)}” to “${conceptId}”.`);
  refreshNow();
}

export async function deleteConcept(concept) {
  await call("DeleteConcept", { name: concept.name });
  tell(`Deleted “${ownName(concept)}”.`);
  refreshNow();
}
