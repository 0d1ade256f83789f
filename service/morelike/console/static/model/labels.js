// Labels. One shows at once, and waits in the outbox until the server has confirmed it. The outbox
// outlives a reload, and goes on being sent wherever the user goes.
//
// A change is { session, id, label, box }. Its label is "relevant", "irrelevant", or "" for none.

import { call, isFinal, newRequestId, sleep } from "./api.js";
import { note } from "./notes.js";
import { tell } from "./notices.js";
import { refreshNow } from "./refresh.js";
import { tabStorage } from "./storage.js";
import { sessionName, state, update } from "./store.js";

const RETRY_MILLISECONDS = 1000;
const UNDO_STEPS = 500;
const FIELDS = { relevant: "relevantIds", irrelevant: "irrelevantIds", "": "clearIds" };

let sending = null;
let computed = { labels: new Map() };

export const unsentLabels = () => state.outbox.filter(({ session }) => session === state.session?.name);

// By id: the open session's labels, as they will be once the outbox is empty.
export function currentLabels() {
  const { session, outbox } = state;
  if (computed.session === session && computed.outbox === outbox) return computed.labels;
  const labels = new Map();
  for (const id of session?.relevantIds ?? []) labels.set(id, "relevant");
  for (const id of session?.irrelevantIds ?? []) labels.set(id, "irrelevant");
  for (const { id, label } of unsentLabels()) {
    if (label) labels.set(id, label);
    else labels.delete(id);
  }
  computed = { session, outbox, labels };
  return labels;
}

export const labelOf = (id) => currentLabels().get(id) ?? "";

export function boxOf(id) {
  if (labelOf(id) !== "relevant") return undefined;
  const unsent = unsentLabels().findLast((change) => change.id === id);
  return unsent ? unsent.box : new Map(Object.entries(state.session.boxes)).get(id);
}

function store(changes) {
  update(changes);
  tabStorage.set("outbox", state.outbox);
  tabStorage.set("undo", state.undoStack);
}

function enqueue(change) {
  store({ outbox: [...state.outbox, change] });
  sendLabels();
}

// To repeat a label changes nothing, so one with a box keeps it.
export function setLabel(id, label, box) {
  if (!state.session || (label === labelOf(id) && !box)) return;
  const change = { session: state.session.name, id, label, box, requestId: newRequestId() };
  const step = { change, before: { label: labelOf(id), box: boxOf(id) } };
  update({ notice: null, undoStack: [...state.undoStack, step].slice(-UNDO_STEPS) });
  enqueue(change);
}

export const lastStep = () => state.undoStack.findLast(({ change }) => change.session === state.session?.name);

// Returns the id of the image whose label it has changed, if any.
export function undo() {
  const step = lastStep();
  if (!step) return tell("There is nothing to undo.");
  const { change, before } = step;
  update({ undoStack: state.undoStack.filter((other) => other !== step) });
  enqueue({ ...change, label: before.label, box: before.box, requestId: newRequestId() });
  const outcome = before.label ? `is ${before.label} again` : "has no label again";
  tell(`Undone: ${change.id} ${outcome}.`, { imageId: change.id });
  return change.id;
}

async function send({ session: name, id, label, box, requestId }) {
  const request = { session: name, [FIELDS[label]]: [id], boxes: box && { [id]: box }, requestId, options: {} };
  const { session } = (await call("GiveFeedback", request)).round;
  note(name, { used: Date.now() });
  return name === sessionName() && !state.signIn ? { session } : {};
}

function refusal(change, error) {
  return {
    refusedLabels: [...state.refusedLabels, { change, message: error.message }],
    undoStack: state.undoStack.filter((step) => step.change.requestId !== change.requestId),
  };
}

async function emptyOutbox() {
  while (state.outbox.length) {
    let outcome = null;
    const [change] = state.outbox;
    try {
      if (!state.signIn) outcome = await send(change);
    } catch (error) {
      if (isFinal(error) || error.reason === "LIMIT_REACHED") outcome = refusal(change, error);
    }
    if (outcome) store({ ...outcome, outbox: state.outbox.slice(1) });
    else await sleep(RETRY_MILLISECONDS);
  }
  refreshNow();
}

// Resolves when the outbox is empty.
export function sendLabels() {
  if (state.outbox.length) sending ??= emptyOutbox().finally(() => (sending = null));
  return sending;
}

export const dismissRefusedLabels = () => update({ refusedLabels: [] });

export function retryRefusedLabels() {
  for (const { change } of state.refusedLabels) enqueue({ ...change, requestId: newRequestId() });
  dismissRefusedLabels();
}
