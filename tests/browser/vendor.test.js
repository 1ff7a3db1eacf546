// Tests that the libraries in the board's vendor/ folder match the pinned npm packages.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

const VENDOR = join(import.meta.dirname, "../../src/serve/board/assets/vendor");
const PUBLISHED = {
  highlight: "@highlightjs/cdn-assets/es",
  dagre: "@dagrejs/dagre/dist",
  "lit-html": "lit-html",
};

test("the vendored libraries are the published files, unchanged", () => {
  for (const [folder, source] of Object.entries(PUBLISHED)) {
    const scripts = readdirSync(join(VENDOR, folder), { recursive: true }).filter((name) =>
      name.endsWith(".js"),
    );
    assert.ok(scripts.length > 0);
    for (const name of scripts) {
      const published = readFileSync(join(import.meta.dirname, "node_modules", source, name));
      assert.ok(
        readFileSync(join(VENDOR, folder, name)).equals(published),
        `${folder}/${name} differs`,
      );
    }
  }
});
