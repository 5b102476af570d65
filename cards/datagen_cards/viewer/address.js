// The address holds the whole place, so that a link, a reload and Back all lead to it:
// `#explicit/3/30?format=implicit&search=...&sort=expansions&order=rising&is.split=test`.

const LABEL_PREFIX = "is.";
const ADDRESS_DELAY_MS = 150;
let pendingAddress = null;

/** `index` is the place of an entry in its tab, and `position` that of a node or a round in the entry. */
function readPlace() {
  const [path, query] = location.hash.slice(1).split("?");
  const [tab, ...numbers] = path.split("/");
  const [index, position] = numbers.map((text) => (/^\d+$/.test(text) ? Number(text) : undefined));
  const pairs = [...new URLSearchParams(query)];
  const { format, search = "", sort = "", order } = Object.fromEntries(pairs);
  const chosen = pairs.filter(([name]) => name.startsWith(LABEL_PREFIX));
  const labels = new Map(chosen.map(([name, value]) => [name.slice(LABEL_PREFIX.length), value]));
  return { tab, index, position, format, search, sort, rising: order === "rising", labels };
}

function addressOf({ tab, index, position, format, search, sort, rising, labels }) {
  const path = [tab, index, position].filter((item) => item !== undefined).join("/");
  const settings = Object.entries({ format, search, sort, order: rising && "rising" }).filter(([, value]) => value);
  const query = new URLSearchParams([...settings, ...[...labels].map(([name, value]) => [LABEL_PREFIX + name, value])]);
  return query.size ? `#${path}?${query}` : `#${path}`;
}

/** Change the address in place. This waits a moment, as browsers refuse changes as quick as a dragged slider's. */
function savePlace(place) {
  dropPendingPlace();
  const save = () => {
    dropPendingPlace();
    history.replaceState(null, "", addressOf(place));
  };
  pendingAddress = { save, timer: setTimeout(save, ADDRESS_DELAY_MS) };
}

/** Add a step to the history, so that Back returns to the place before. */
function pushPlace(place) {
  pendingAddress?.save();
  if (addressOf(place) !== location.hash) history.pushState(null, "", addressOf(place));
}

function dropPendingPlace() {
  clearTimeout(pendingAddress?.timer);
  pendingAddress = null;
}
