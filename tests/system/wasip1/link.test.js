// Builds that would leave fibers unable to switch must fail, and say why.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { launch, root, scratchDirectory } from "../support/programs.js";

const mistakes = {
  tail_calls: [
    "target_compile_options(@ PRIVATE -mtail-call)",
    /tail calls, which Asyncify cannot take/,
  ],
  exceptions: [
    "target_compile_options(@ PRIVATE -mexception-handling)",
    /exceptions, which Asyncify cannot take/,
  ],
  stripped: [
    "target_link_options(@ PRIVATE LINKER:--strip-all)",
    /stripped or optimised before Asyncify/,
  ],
};

test("a flag that Asyncify cannot take fails the build", async (t) => {
  const project = scratchDirectory(t);
  const build = join(project, "build");
  mkdirSync(build);
  writeFileSync(
    join(project, "main.cpp"),
    "#include <polder/runtime.hpp>\nint main() { return polder::run([] {}); }\n",
  );
  const targets = Object.entries(mistakes).map(([name, [mistake]]) =>
    `add_executable(@ main.cpp)\npolder_program(@)\n${mistake}\n`.replaceAll("@", name),
  );
  const preamble = `cmake_minimum_required(VERSION 3.25)\nproject(user CXX)\nadd_subdirectory("${root}" polder)\n`;
  writeFileSync(join(project, "CMakeLists.txt"), preamble + targets.join(""));

  const toolchain = ["--toolchain", join(root, "wasm/wasi-toolchain.cmake")];
  const configured = await launch(t, "cmake", ["-GNinja", "-S", project, "-B", build, ...toolchain])
    .ended;
  assert.equal(configured.status, 0, configured.output);
  for (const [name, [, message]] of Object.entries(mistakes)) {
    const { status, output } = await launch(t, "cmake", ["--build", build, "--target", name]).ended;
    assert.match(output.replace(/\s+/g, " "), message);
    assert.notEqual(status, 0);
    assert.ok(!existsSync(join(build, `${name}.wasm`)));
  }
});
