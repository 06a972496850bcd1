// Polder in a project of the user's own: what it brings, what it leaves alone, and what it says to mistakes.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { root } from "../support/programs.js";
import { makeRepository, makeUser, rebuilding, unpackPackage } from "./support.js";

const core = `#include <polder/polder.hpp>
  int main() { return polder::run([] { return polder::spawn([] { return 7; })->join(); }); }`;

// Each library's object files are needed, and no call succeeds.
const everything = `#include <polder/http.hpp>
  #include <polder/simulation.hpp>
  #include <polder/tls.hpp>
  #include <polder/websocket.hpp>
  int main() {
    return polder::Simulation().run([] {
      const polder::http::Client client;
      return client.get("http://10.0.0.1/") || polder::websocket::connect(client, "ws://10.0.0.1/") ||
             polder::tls::Roots::parse("none") ? 1 : 7;
    }).value_or(2);
  }`;
const libraries = ["http", "websocket", "tls", "simulation"];

function writeProject(home, getPolder, source = core, links = []) {
  writeFileSync(join(home, "main.cpp"), source);
  writeFileSync(
    join(home, "CMakeLists.txt"),
    `cmake_minimum_required(VERSION 3.5)
     project(user CXX)
     find_package(Threads)
     ${getPolder}
     add_executable(program main.cpp)
     target_link_libraries(program PRIVATE ${links.map((name) => `polder::${name}`).join(" ")})
     polder_program(program OPTIMISE -O0)
     add_executable(bystander EXCLUDE_FROM_ALL main.cpp)`,
  );
  rmSync(join(home, "build"), { recursive: true, force: true });
}

const configure = ["-GNinja", "-S.", "-Bbuild", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"];

async function buildAndRun({ run, attempt }, flags = [], command = ["build/program"]) {
  await run("cmake", [...configure, ...flags]);
  await run("cmake", ["--build", "build"]);
  assert.deepEqual(await attempt(command[0], command.slice(1)), { status: 7, output: "" });
}

test("FetchContent brings no tests, examples, flags or install rules, and fetches nothing unchosen", async (t) => {
  const user = makeUser(t);
  writeProject(
    user.home,
    `include(FetchContent)
     set(POLDER_BUILD_PROTOCOLS OFF)
     set(POLDER_BUILD_HTTP ON)
     FetchContent_Declare(polder GIT_REPOSITORY ${makeRepository(user.home)} GIT_TAG main)
     FetchContent_MakeAvailable(polder)`,
  );
  await buildAndRun(user);

  const fetched = readdirSync(join(user.home, "build/_deps"));
  assert.deepEqual(fetched.sort(), ["polder-build", "polder-src", "polder-subbuild"]);
  const commands = JSON.parse(readFileSync(join(user.home, "build/compile_commands.json")));
  assert.ok(!commands.some(({ file }) => /\/(tests|examples|bench|tls|websocket)\//.test(file)));
  const bystander = commands.find(({ command }) => command.includes("bystander.dir"));
  assert.match(bystander.command, /^\S+ +-o \S+ -c \S+$/);
  await user.run("cmake", ["--install", "build", "--prefix", "installed"]);
  assert.ok(!readdirSync(user.home).includes("installed"));
});

test(
  "add_subdirectory gives every library, from dependencies that it fetches",
  rebuilding,
  async (t) => {
    const user = makeUser(t);
    writeProject(user.home, `add_subdirectory("${root}" polder)`, everything, libraries);
    // A local copy stands in for the download.
    const boost = join(user.home, "boost");
    mkdirSync(boost);
    symlinkSync(join(process.env.POLDER_BOOST_SOURCE, "libs"), join(boost, "libs"));
    symlinkSync("/usr/include/boost", join(boost, "boost"));
    Object.assign(user.env, { CCACHE_BASEDIR: "/" });
    await buildAndRun(user, [
      "-DCMAKE_DISABLE_FIND_PACKAGE_Boost=ON",
      `-DFETCHCONTENT_SOURCE_DIR_POLDER_BOOST=${boost}`,
    ]);
  },
);

test("add_subdirectory fetches and builds OpenSSL for wasm", async (t) => {
  const user = makeUser(t);
  writeProject(user.home, `add_subdirectory("${root}" polder)`, everything, libraries);
  const output = await user.run("cmake", [
    ...configure,
    ...["--toolchain", join(root, "cmake/toolchain.cmake"), "-DPOLDER_TARGET=wasip2"],
    `-DFETCHCONTENT_SOURCE_DIR_POLDER_OPENSSL=${process.env.POLDER_OPENSSL_SOURCE}`,
  ]);
  assert.match(output, /found no openssl, so fetching it/);
  await user.run("cmake", ["--build", "build", "--target", "polder_openssl"]);
  const archive = join(user.home, "build/polder/protocols/libpolder_openssl.a");
  assert.ok(readFileSync(archive).includes("SSL_do_handshake"));
});

test("the package gives every library to CMake, natively and for preview 1, and to pkg-config", async (t) => {
  const user = makeUser(t);
  const prefix = unpackPackage(user.home);
  const find = `find_package(polder 0.2 REQUIRED COMPONENTS ${libraries.join(" ")})`;
  writeProject(user.home, find, everything, libraries);
  await buildAndRun(user, [`-DCMAKE_PREFIX_PATH=${prefix}`]);

  const env = { PKG_CONFIG_PATH: join(prefix, "lib/pkgconfig") };
  const modules = libraries.map((name) => `polder-${name}`);
  const flags = await user.run("pkg-config", ["--cflags", "--libs", ...modules], { env });
  const compile = ["main.cpp", ...flags.trim().split(/ +/)];
  assert.match(
    (await user.attempt("g++", ["-E", "-o/dev/null", ...compile])).output,
    /Pass -std=c\+\+23/,
  );
  await user.run("g++", ["-std=c++23", ...compile]);
  assert.equal((await user.attempt("./a.out", [])).status, 7);

  writeProject(user.home, find, everything, libraries);
  const toolchain = ["--toolchain", join(prefix, "share/polder/cmake/toolchain.cmake")];
  await buildAndRun(
    user,
    [...toolchain, "-DPOLDER_TARGET=wasip1"],
    [process.env.WASMTIME, "build/program.wasm"],
  );
});

test("the package leaves the user's variables alone, and may be optional", async (t) => {
  const user = makeUser(t);
  user.env.CMAKE_PREFIX_PATH = unpackPackage(user.home);
  writeProject(
    user.home,
    `set(Boost_LIBRARIES own)
     find_package(polder QUIET)
     message("found=\${polder_FOUND} \${Boost_LIBRARIES} static=\${Boost_USE_STATIC_LIBS}.")
     return()`,
  );
  assert.match(await user.run("cmake", configure), /found=1 own static=\./);
  assert.match(
    await user.run("cmake", [...configure, "--fresh", "-DCMAKE_CXX_COMPILER=g++-11"]),
    /found=0 /,
  );
});

test("each configuration links its own build of a library, as vcpkg lays them out", async (t) => {
  const { home, run } = makeUser(t);
  for (const folder of ["lib", "debug/lib"]) {
    mkdirSync(join(home, folder), { recursive: true });
    writeFileSync(join(home, folder, "libnghttp2.a"), "");
  }
  writeFileSync(
    join(home, "CMakeLists.txt"),
    `cmake_minimum_required(VERSION 3.25)
     project(user CXX)
     include("${root}/cmake/polder-system-libraries.cmake")
     _polder_import_library(nghttp2)
     file(GENERATE OUTPUT $<CONFIG> CONTENT $<TARGET_FILE:polder::nghttp2>)`,
  );
  const prefixes = `-DCMAKE_PREFIX_PATH=${home}/debug;${home}`;
  await run("cmake", ["-GNinja Multi-Config", "-S.", "-Bbuild", prefixes]);
  const linked = (configuration) => readFileSync(join(home, "build", configuration), "utf8");
  assert.equal(linked("Release"), join(home, "lib/libnghttp2.a"));
  assert.equal(linked("Debug"), join(home, "debug/lib/libnghttp2.a"));
});

test("a mistake gets a message that says what to do", async (t) => {
  const user = makeUser(t);
  const prefix = unpackPackage(user.home);
  user.env.CMAKE_PREFIX_PATH = prefix;
  const forWasi = [
    "--toolchain",
    join(prefix, "share/polder/cmake/toolchain.cmake"),
    "-DPOLDER_TARGET=wasip2",
  ];
  const withoutBinaryen = process.env.PATH.replace(/[^:]*(binaryen|wasm-tools)[^:]*:/g, "");
  const find = "find_package(polder REQUIRED)";
  const old = {
    flags: ["-DCMAKE_CXX_COMPILER=g++-11"],
    advice: /GNU 11\.\S+ lacks it\. Install GCC 12/,
  };
  const mistakes = {
    "an old compiler": old,
    "an old compiler, from the sources": {
      ...old,
      getPolder: `add_subdirectory("${root}" polder)`,
    },
    "no wasm-opt": {
      flags: forWasi,
      env: { PATH: withoutBinaryen },
      advice: /needs wasm-opt .*npm install --global binaryen/,
    },
    "a wasm target without its toolchain": {
      flags: ["-DPOLDER_TARGET=web"],
      advice: /builds for linux\. .* --toolchain \S+toolchain.cmake/,
    },
    "a target that does not exist": {
      flags: ["-DPOLDER_TARGET=wasm"],
      advice: /must be wasip1, wasip2, wasip3, wasihttp or web/,
    },
    "a misspelt argument": {
      getPolder: `${find}\npolder_program(program OPTIMIZE -O0)`,
      advice: /takes OPTIMISE, NO_ENVIRONMENT and WEB_FILES/,
    },
    "an unknown component": {
      getPolder: "find_package(polder REQUIRED COMPONENTS quic)",
      advice: /no component "quic"/,
    },
    "no OpenSSL": {
      flags: ["-DCMAKE_DISABLE_FIND_PACKAGE_OpenSSL=ON"],
      advice: /needs OpenSSL 3\.\d+\. Install its development package/,
    },
    "a target that is not installed": {
      flags: ["-DPOLDER_TARGET=kqueue"],
      advice: /no libraries for kqueue\. Build it/,
    },
  };
  for (const [name, { getPolder = find, flags = [], env, advice }] of Object.entries(mistakes)) {
    await t.test(name, async () => {
      writeProject(user.home, getPolder);
      const { status, output } = await user.attempt("cmake", [...configure, ...flags], { env });
      assert.match(output.replace(/\s+/g, " "), advice);
      assert.notEqual(status, 0);
    });
  }
});
