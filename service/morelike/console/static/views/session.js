// A session: its bar, which stays in sight, and under that its results, its labels or its audit.

import { formatAddress } from "../model/address.js";
import { isSaved } from "../model/concepts.js";
import { currentLabels, lastStep, unsentLabels } from "../model/labels.js";
import { loadMore, renewList, skipSuggestions } from "../model/list.js";
import { go } from "../model/navigation.js";
import { openDialog } from "../model/notices.js";
import { titleOf } from "../model/sessions.js";
import { state } from "../model/store.js";
import { number } from "../model/text.js";
import { Audit } from "./audit.js";
import { NothingPasses } from "./browse.js";
import { FilterBar } from "./filters.js";
import { Grid } from "./grid.js";
import { html } from "./html.js";
import { Icon } from "./icons.js";
import { undoAndShow } from "./keys.js";
import { SessionPicture } from "./pictures.js";
import { Empty, Unready } from "./status.js";

const TABS = { results: "Results", labels: "Labels", audit: "Audit" };

function Counts() {
  const labels = [...currentLabels().values()];
  const relevant = labels.filter((label) => label === "relevant").length;
  const unlisted = state.session.unlistedCount;
  const unsent = unsentLabels().length;
  return html`
    <p class="counts">
      <span>${number(relevant + unlisted)} relevant, ${number(labels.length - relevant)} irrelevant</span>
      ${unsent > 0 && html`<span class="unsent"> · sending ${number(unsent)}</span>`}
    </p>`;
}

function Bar() {
  const { session, address } = state;
  const tab = ([view, words]) =>
    html`<a href=${formatAddress({ ...address, view, image: "" })} aria-current=${view === address.view ? "page" : undefined}>${words}</a>`;
  const renewal = address.view === "results" ? "Rank again" : "Sort again";
  return html`
    <div class="toolbar session">
      <${SessionPicture} session=${session} />
      <div class="two-lines"><h1 class="name">${titleOf(session.name)}</h1><${Counts} /></div>
      <nav class="tabs" aria-label="This session">${Object.entries(TABS).map(tab)}</nav>
      <div class="row actions">
        ${state.isOutdated && html`
          <button class="renew" aria-label=${renewal} title="${renewal} (R)" onClick=${renewList}><${Icon} name="renew" />${renewal}</button>`}
        <button aria-label="Undo" title="Undo (U)" aria-disabled=${!lastStep()} onClick=${undoAndShow}>
          <${Icon} name="undo" /><span class="wide-only">Undo</span>
        </button>
      </div>
      <div class="row keeping">
        <button onClick=${() => openDialog("export")}>Export</button>
        <button class=${isSaved() ? "" : "primary"} onClick=${() => openDialog("saveConcept")}>${isSaved() ? "Saved" : "Save"}</button>
      </div>
    </div>`;
}

const Suggestions = ({ ids }) => html`
  <section class="suggestions">
    <div class="row heading">
      <h2>Label these next <small class="wide-only">They teach the most. <kbd>Y</kbd> more like this, <kbd>N</kbd> less.</small></h2>
      <button class="plain" onClick=${skipSuggestions}>Show others</button>
    </div>
    <${Grid} name="suggestions" label="Suggestions" items=${ids.map((id) => ({ id }))} />
  </section>`;

function Ranking({ list, address }) {
  if (!list) return html`<${Unready} />`;
  if (list.items.length) return html`<${Grid} name="main" label="Results" items=${list.items} onNearEnd=${loadMore} />`;
  return address.filters.length ? html`<${NothingPasses} />` : html`<${Empty} title="No pictures are left to show" />`;
}

function Results() {
  const { list, address } = state;
  const hide = ({ target }) => go({ ...address, hidesLabelled: target.checked });
  return html`
    ${list?.suggestions.length > 0 && html`<${Suggestions} ids=${list.suggestions} />`}
    <div class="row heading">
      <h2>Best first</h2>
      <label class="choice"><input type="checkbox" checked=${address.hidesLabelled} onChange=${hide} />Hide labelled</label>
      <${FilterBar} />
    </div>
    <${Ranking} list=${list} address=${address} />`;
}

function Labels() {
  if (!state.list) return html`<${Unready} />`;
  const { items } = state.list;
  if (!items.length) return html`<${Empty} title="No picture has a label yet" />`;
  const doubtful = items.filter((item) => item.isDoubtful).length;
  const hint = doubtful ? `The other labels disagree with the first ${doubtful > 1 ? doubtful : "one"}.` : "None of them is doubtful.";
  return html`
    <div class="row heading"><h2>All labels <small>${hint}</small></h2></div>
    <${Grid} name="main" label="Labels" items=${items} />`;
}

export function Session() {
  if (!state.session) return html`<h1 class="unseen">Session</h1><${Unready} />`;
  return html`<${Bar} /><${{ results: Results, labels: Labels, audit: Audit }[state.address.view]} />`;
}
