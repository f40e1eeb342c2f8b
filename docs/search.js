// MkDocs fetches its index in a worker, which a page that is opened from a folder may not start.
// hooks.py puts the index, as `sections`, in front of this script.
const box = document.getElementById("mkdocs-search-query"), list = document.getElementById("mkdocs-search-results");
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

function search() {
  const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
  const count = (text, word) => text.toLowerCase().split(word).length - 1;
  const merit = ({ title, text }) => Math.min(...words.map((word) => 10 * count(title, word) + count(text, word)));
  const found = sections.filter((each) => words.length && each.location.includes("#") && merit(each));
  list.replaceChildren(...found.sort((a, b) => merit(b) - merit(a)).map(({ location, title, text }) => {
    const article = element("article"), start = Math.max(0, text.toLowerCase().indexOf(words[0]) - 60);
    article.append(element("a", { href: location, textContent: title }), element("p", { textContent: text.slice(start, start + 200) }));
    return article;
  }));
  if (!found.length) list.textContent = "Nothing was found.";
}

if (box) {
  box.value = new URLSearchParams(location.search).get("q") ?? "";
  box.addEventListener("input", search);
  search();
}
