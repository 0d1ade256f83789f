// What this browser knows about a session, and the API does not tell. Each field may be missing:
//
//   title, imageId   how it began
//   file             the preview of the file that it began with: { jpeg, width, height, box }
//   concept          the name that it is saved under
//   saved            { name, etag, version } when it was last equal to a concept
//   audit            the ids of the last sample that was drawn
//   used             when it was last opened or labelled

import { browserStorage } from "./storage.js";
import { update } from "./store.js";

const PREFIX = "session:";
const KEPT_SESSIONS = 40;

const parsed = new Map();
addEventListener("storage", () => parsed.clear());

export function notesOf(session) {
  if (!parsed.has(session)) parsed.set(session, browserStorage.get(PREFIX + session) ?? {});
  return parsed.get(session);
}

// The names of the sessions that have notes, the most recently used first.
export const notedSessions = () =>
  browserStorage
    .keys()
    .filter((key) => key.startsWith(PREFIX))
    .map((key) => key.slice(PREFIX.length))
    .sort((a, b) => notesOf(b).used - notesOf(a).used);

export function note(session, changes) {
  parsed.set(session, { used: Date.now(), ...notesOf(session), ...changes });
  browserStorage.set(PREFIX + session, notesOf(session));
  notedSessions().slice(KEPT_SESSIONS).forEach(forgetNotes);
  update();
}

export function forgetNotes(session) {
  parsed.delete(session);
  browserStorage.remove(PREFIX + session);
}

export function forgetStartFiles() {
  for (const session of notedSessions()) note(session, { file: undefined });
}
