// Starting sessions, and finding them again.

import { base64Of, call, post, read, readEach } from "./api.js";
import { go } from "./navigation.js";
import { forgetNotes, note, notedSessions, notesOf } from "./notes.js";
import { attempt, openDialog } from "./notices.js";
import { refreshNow } from "./refresh.js";
import { collectionName, ownName, sessionName, state, update } from "./store.js";

const RECENT_SESSIONS = 20;
// Sessions other than the open one seldom change, so most refreshes leave them out.
const RECENT_MILLISECONDS = 10_000;

let latestStart = null;
let recentRead = { visit: null, time: 0 };

export const titleOf = (session) => notesOf(session).concept ?? notesOf(session).title ?? "Session";

export async function refreshSession() {
  const before = state.session;
  try {
    const { session } = await read("GetSession", { name: sessionName() });
    // The answer to a label may have overtaken this one.
    if (state.session !== before) return;
    if (!before) note(session.name, { used: Date.now() });
    if (session.etag !== before?.etag) update({ session });
  } catch (error) {
    if (error.reason === "NOT_FOUND") update({ session: null });
    throw error;
  }
}

export async function refreshRecentSessions() {
  if (recentRead.visit === state.visit && Date.now() - recentRead.time < RECENT_MILLISECONDS) return;
  const names = notedSessions().filter((name) => name.startsWith(`${collectionName()}/`));
  const responses = await readEach("GetSession", names.slice(0, RECENT_SESSIONS).map((name) => ({ name })));
  update({ recentSessions: responses.filter(Boolean).map(({ session }) => session) });
  recentRead = { visit: state.visit, time: Date.now() };
}

// `notesFor` gives the notes of the new session.
export function startSession(method, request, notesFor, { takesFocus = true } = {}) {
  const start = (latestStart = { visit: state.visit, address: state.address });
  return attempt(async () => {
    const { session } = (await call(method, { ...request, user: "console", options: {} })).round;
    note(session.name, notesFor(session));
    if (start !== latestStart || start.visit !== state.visit) return; // The user has moved on.
    const { collection, filters } = start.address;
    go({ collection, session: ownName(session), filters });
    update({ session, wantsFocus: takesFocus });
  });
}

const query = (example, notes, options) =>
  startSession("Query", { collection: collectionName(), examples: [example] }, () => notes, options);

const like = (name, box) => `Like ${box ? "a part of " : ""}${name}`;

export const startFromImage = (imageId, box) =>
  query({ imageId, box }, { title: like(imageId, box), imageId });

// The focus stays in the field, where more typing labels nothing.
export const startFromWords = (text) => query({ text }, { title: `“${text}”` }, { takesFocus: false });

export const startFromFile = ({ name, data, preview }, box) =>
  query({ picture: data, box }, { title: like(name, box), file: { ...preview, box } });

export const showStartFile = (file) =>
  attempt(async () => {
    const { signal } = state.visit;
    const data = await base64Of(file);
    const preview = await post("file/preview", { data }, signal);
    openDialog("startFile", { file: { name: file.name, data, preview } });
  });

export async function deleteSession(name) {
  await call("DeleteSession", { name });
  forgetNotes(name);
  update({ recentSessions: state.recentSessions.filter((session) => session.name !== name) });
  if (name === sessionName()) go({ collection: state.address.collection }, { replace: true });
  refreshNow();
}
