// Every page is whole as the server sends it. These modules keep it current, and send decisions.

import "./decisions.js";
import "./diff.js";
import "./editor.js";
import { follow } from "./news.js";
import { sync } from "./page.js";

const build = document.querySelector("meta[name=build]").content;

/** `PROJECT/` stands for any of its runs, in news and in what a page follows. */
function isOfTheProject(one, other) {
  return one.split("/")[0] === other.split("/")[0] && (one.endsWith("/") || other.endsWith("/"));
}

follow((news) => {
  const follows = document.getElementById("page")?.dataset.follows;
  if (news.down) sync(); // which says why
  else if (news.build) sync({ outdated: news.build !== build });
  else if (!follows || news.run === follows || isOfTheProject(news.run, follows)) sync();
});
sync(); // for what happened between the page and the stream
