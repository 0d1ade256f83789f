// The places in a collection: its pictures, its recent sessions and its concepts.

import { formatAddress } from "../model/address.js";
import { holdsPictures } from "../model/collections.js";
import { reopenConcept } from "../model/concepts.js";
import { currentLabels } from "../model/labels.js";
import { openDialog } from "../model/notices.js";
import { titleOf } from "../model/sessions.js";
import { currentCollection, ownName, state, update } from "../model/store.js";
import { number, plural } from "../model/text.js";
import { Learned } from "./explanation.js";
import { html, singleClick } from "./html.js";
import { IconButton } from "./icons.js";
import { SessionPicture } from "./pictures.js";

const Place = ({ address, isCurrent, children }) => html`
  <a
    class="entry"
    href=${formatAddress({ collection: state.address.collection, ...address })}
    aria-current=${isCurrent ? "page" : undefined}
    onClick=${() => update({ isMenuOpen: false })}>${children}</a>`;

function RecentSession({ session }) {
  const { name, relevantIds, irrelevantIds, unlistedCount } = session;
  const isOpen = name === state.session?.name;
  const count = (isOpen ? currentLabels().size : relevantIds.length + irrelevantIds.length) + unlistedCount;
  return html`
    <li>
      <${Place} address=${{ session: ownName(session) }} isCurrent=${isOpen}>
        <${SessionPicture} session=${session} />
        <span class="two-lines"><span class="name">${titleOf(name)}</span><small>${plural(count, "label")}</small></span>
      <//>
      <${IconButton} name="bin" label="Delete the session ${titleOf(name)}" onClick=${() => openDialog("deleteSession", { name })} />
    </li>`;
}

const Concept = ({ concept }) => html`
  <li>
    <button class="entry plain" onClick=${singleClick(() => reopenConcept(concept))}>
      <span class="two-lines">
        <span class="name">${ownName(concept)}</span>
        <small>${plural(concept.relevantCount + concept.irrelevantCount, "label")}</small>
      </span>
    </button>
    <${IconButton} name="pencil" label="Rename ${ownName(concept)}" onClick=${() => openDialog("renameConcept", { concept })} />
    <${IconButton} name="bin" label="Delete ${ownName(concept)}" onClick=${() => openDialog("deleteConcept", { concept })} />
  </li>`;

export function Sidebar() {
  const { address, recentSessions, concepts } = state;
  const collection = currentCollection();
  return html`
    <nav class="sidebar ${state.isMenuOpen ? "open" : ""}" aria-label="This collection">
      <div>
        <${Place} isCurrent=${address.view === "pictures"}>All pictures<small>${number(collection.readyCount)}</small><//>
        ${holdsPictures(collection) && html`<${Place} address=${{ view: "duplicates" }} isCurrent=${address.view === "duplicates"}>Duplicates<//>`}
      </div>
      <section>
        <h2>Recent sessions</h2>
        <ul class="sessions">${recentSessions.map((session) => html`<${RecentSession} key=${session.name} session=${session} />`)}</ul>
        ${!recentSessions.length && html`<p class="muted">Open a picture and start from it. Then mark a few results as right or wrong.</p>`}
      </section>
      <section>
        <h2>Concepts</h2>
        <ul class="concepts">${concepts.map((concept) => html`<${Concept} key=${concept.name} concept=${concept} />`)}</ul>
        ${!concepts.length && html`<p class="muted">Save a session to keep what you have taught it.</p>`}
      </section>
      ${state.session && state.list && html`<${Learned} />`}
      <button class="entry plain keys wide-only" onClick=${() => openDialog("keys")}>Keys<kbd>?</kbd></button>
    </nav>`;
}
