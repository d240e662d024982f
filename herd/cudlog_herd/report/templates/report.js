// The page is complete without this script, which updates ages and adds the search.
const searchInput = document.getElementById("search");
const searchResult = document.getElementById("search-result");

// The format equals format_age in alerts/messages.py.
function updateAges() {
  const nowS = Date.now() / 1000;
  for (const element of document.querySelectorAll("time")) {
    const minutes = Math.max(Math.floor((nowS - element.dataset.s) / 60), 0);
    const hours = Math.floor(minutes / 60);
    element.textContent =
      hours < 1 ? `${minutes} min` : hours < 48 ? `${hours} h` : `${Math.floor(hours / 24)} days`;
  }
  const staleNotice = document.getElementById("stale");
  if (staleNotice?.hidden && nowS > staleNotice.dataset.fromS) {
    const headline = document.querySelector("h1");
    staleNotice.append(` When it was built, it said: ${headline.textContent}.`);
    headline.textContent = "This report is out of date";
    staleNotice.hidden = false;
  }
}

// "IE 0042" becomes "ie42".
function normaliseId(text) {
  const lowerCase = text.normalize("NFKC").toLowerCase();
  return lowerCase.replace(/(^|\D)0+(?=\d)/g, "$1").replace(/\s/g, "");
}

function getId(row) {
  return row.querySelector(".id")?.textContent;
}

// Equal IDs take precedence over IDs that contain the query. Only screen styles hide a row.
function filterRows() {
  const query = searchInput.value.trim();
  const key = normaliseId(query);
  const ids = [...document.querySelectorAll("#cows .id")].map((element) => element.textContent);
  const equalIds = ids.filter((id) => normaliseId(id) === key);
  const containsQuery = (id) => normaliseId(id).includes(key) || id.includes(query);
  const matches = new Set(equalIds.length ? equalIds : ids.filter(containsQuery));
  for (const row of document.querySelectorAll("details")) {
    row.classList.toggle("unmatched", query !== "" && !matches.has(getId(row)));
  }
  for (const list of document.querySelectorAll("#tasks, #list")) {
    list.classList.toggle("unmatched", !list.querySelector("details:not(.unmatched)"));
  }
  document.body.classList.toggle("searching", query !== "");
  const count = matches.size === 1 ? "1 cow" : `${matches.size} cows`;
  if (!query) searchResult.textContent = "";
  else if (!matches.size) searchResult.textContent = `No cow matches “${query}”.`;
  else if (equalIds.length) searchResult.textContent = `${count} found.`;
  else searchResult.textContent = `${count} with “${query}” in a longer ID.`;
}

function openRow(row) {
  row.open = true;
  row.querySelector("summary").focus();
}

// Not every browser opens a <details> that contains the target of a link.
function followLink(event) {
  const target = document.getElementById(event.target.closest("a")?.hash.slice(1) || null);
  if (!target) return;
  if (searchInput) {
    searchInput.value = "";
    filterRows();
  }
  const row = target.closest("details");
  if (!row) return;
  event.preventDefault();
  openRow(row);
  row.scrollIntoView();
}

addEventListener("click", followLink);
if (searchInput) {
  document.querySelector("#finder p").remove();
  searchInput.hidden = false;
  searchInput.addEventListener("input", filterRows);
  searchInput.addEventListener("keydown", (event) => {
    const row = document.querySelector(".searching details:not(.unmatched)");
    if (event.key !== "Enter" || !row) return;
    event.preventDefault();
    openRow(row);
  });
}
if ("isLive" in document.body.dataset) {
  updateAges();
  setInterval(updateAges, 60_000);
  document.addEventListener("visibilitychange", updateAges);
}
