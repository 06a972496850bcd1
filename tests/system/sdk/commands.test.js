// polder-cc, polder-env and polder-run, on programs that know nothing of Polder.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";

import { exchange } from "../support/clients.js";
import { freePort, launch, root, scratchDirectory } from "../support/programs.js";
import { compile, sample, succeed, targets } from "./support.js";

function makeProject(t, files) {
  const cwd = scratchDirectory(t);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  return { cwd };
}

for (const target of targets) {
  test(`${target}: a server with a thread for each connection serves 300 at once`, async (t) => {
    const program = await compile(t, ["-pthread", sample("thread_echo.c")], { target });
    const port = await freePort();
    const isPreview1 = target === "wasip1";
    const grants = isPreview1 ? ["--listen", `127.0.0.1:${port}`] : [];
    const env = isPreview1 ? { WASMTIME: process.env.POLDER_WASIP1_WASMTIME } : {};
    await launch(t, "polder-run", [...grants, program, String(port)], { env }).waitFor(/listening/);
    const messages = Array.from({ length: 300 }, () => randomBytes(20_000));
    assert.deepEqual(await Promise.all(messages.map((each) => exchange(t, port, each))), messages);
  });

  test(`${target}: a program has its input, its variables and only the folders that it is given`, async (t) => {
    const program = await compile(t, [sample("copy_input.c")], { target });
    const cwd = scratchDirectory(t);
    const run = (...grants) => {
      const { child, ended } = launch(t, "polder-run", [...grants, program], { cwd });
      child.stdin.on("error", () => {}).end("hello");
      return ended;
    };
    assert.match((await run()).output, /^copy.txt: No such file/);
    assert.deepEqual(await run("--dir", ".", "--env", "OWNER=you and me"), {
      status: target === "wasip2" ? 1 : 42, // WASI 0.2 tells only whether it failed.
      output: "5 bytes for you and me\n",
    });
    assert.equal(readFileSync(join(cwd, "copy.txt"), "utf8"), "hello");
  });

  test(`${target}: the C library calls back a function of another type than it asks for`, async (t) => {
    const program = await compile(t, ["-w", sample("loose_callbacks.c")], { target });
    assert.equal(await succeed(t, "polder-run", [program]), "42 cleaned destroyed signalled\n");
  });

  if (target === "wasip1") continue; // It cannot dial.
  test(`${target}: what send took arrives, however the program ends`, async (t) => {
    const program = await compile(t, [sample("last_words.c")], { target });
    const peer = createServer({ pauseOnConnect: true }).listen(0, "127.0.0.1");
    t.after(() => peer.close());
    await once(peer, "listening");
    for (const ending of ["return", "close", "exit", "_exit"]) {
      for (const size of ["5", "100000000"]) {
        const sender = launch(t, "polder-run", [
          program,
          String(peer.address().port),
          size,
          ending,
        ]);
        const [[socket], [, sent]] = await Promise.all([
          once(peer, "connection"),
          sender.waitFor(/sent (\d+)\n/),
        ]);
        assert.ok(sent >= 5);
        assert.equal((await buffer(socket)).length, Number(sent), `${ending} after ${size}`);
        assert.equal((await sender.ended).status, 0);
      }
    }
  });
}

test("CMake's checks get true answers, and a shared library links into its program", async (t) => {
  const project = makeProject(t, {
    "CMakeLists.txt": `cmake_minimum_required(VERSION 3.25)
      project(user C CXX)
      include(CheckFunctionExists)
      include(CheckIncludeFile)
      foreach(name socket epoll_wait pthread_create fork no_such_function)
        check_function_exists(\${name} has_\${name})
      endforeach()
      check_include_file(linux/futex.h has_futex)
      find_package(OpenSSL REQUIRED)
      find_package(Threads REQUIRED)
      find_package(ZLIB REQUIRED)
      add_library(sum SHARED sum.c)
      target_link_libraries(sum PRIVATE ZLIB::ZLIB)
      add_executable(user main.cpp)
      target_link_libraries(user PRIVATE sum Threads::Threads)
      target_link_options(user PRIVATE -O0)`,
    "sum.c": `#include <zlib.h>
      unsigned long sum(void) { return crc32(0, (const Bytef*)"123456789", 9); }`,
    "main.cpp": `#include <future>
      #include <iostream>
      extern "C" unsigned long sum();
      int main() { std::cout << std::hex << std::async(std::launch::async, sum).get(); }`,
  });
  const output = await succeed(t, "polder-env", ["cmake", "-GNinja", "-Bbuild"], project);
  const found = [...output.matchAll(/Looking for (\S+) - found/g)].map(([, name]) => name);
  assert.deepEqual(found, ["socket", "epoll_wait", "pthread_create"]);
  await succeed(t, "cmake", ["--build", "build"], project);
  assert.equal(await succeed(t, "polder-run", ["build/user"], project), "cbf43926");
});

test("-x applies to the sources after it, GCC's libraries may be named, and the linker tells its version", async (t) => {
  const project = makeProject(t, {
    "main.cpp": `extern "C" int part();\nint main() { return part(); }`,
    "part.txt": "int part(void) { int class = 0; return class; }",
  });
  await succeed(
    t,
    "polder-c++",
    "-O0 main.cpp -x c part.txt -lstdc++ -latomic".split(" "),
    project,
  );
  await succeed(t, "polder-run", ["a.out"], project);
  assert.match(await succeed(t, "polder-cc", ["-Wl,--version"], project), /LLD/);
});

test("polder-c++ optimises, and still takes assembly, headers and response files", async (t) => {
  const project = makeProject(t, {
    "part.S": "",
    "all.hpp": "inline int zero() { return 0; }",
    "main.cpp": `#include "all.hpp"\nint main() { return zero(); }`,
    options: "-O2 -Werror",
  });
  for (const source of ["part.S", "all.hpp", "main.cpp"])
    await succeed(t, "polder-c++", ["@options", "-c", source, "-o", `${source}.o`], project);
  assert.equal(readFileSync(join(project.cwd, "main.cpp.o"), "latin1").slice(0, 4), "\0asm");
});

test("the SDK works from another folder, with a space in its name and none of this PATH", async (t) => {
  const project = makeProject(t, { "main.c": `#include <stdio.h>\nint main() { puts("moved"); }` });
  const moved = join(root, "build/moved sdk"); // Hard links need the same file system.
  t.after(() => rmSync(moved, { recursive: true, force: true }));
  await succeed(t, "cp", ["-alT", join(root, "build/sdk"), moved]);
  const path = `PATH=${moved}/bin:/usr/bin:/bin`;
  const command = "polder-env make -s main CFLAGS=-O0 && polder-run main";
  assert.equal(await succeed(t, "env", ["-i", path, "sh", "-c", command], project), "moved\n");
});

test("a mistake gets a message that names it", async (t) => {
  for (const [command, args, env, message] of [
    [
      "polder-cc",
      ["-c", "main.c"],
      { POLDER_TARGET: "wasip9" },
      /POLDER_TARGET is "wasip9", and this SDK has: .*wasip3/,
    ],
    ["polder-run", ["missing"], {}, /there is no program missing/],
    ["polder-run", ["--dir", "missing", "dev"], {}, /there is no folder missing/],
  ]) {
    const { status, output } = await launch(t, command, args, { env }).ended;
    assert.match(output, message);
    assert.equal(status, 1);
  }
});
