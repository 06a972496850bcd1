# shellcheck shell=bash
# What the cross-compiled targets share.

# Boost.Context for another system is three of its assembly files and the host's headers.
need_boost_source() {
  need_boost_headers
  need_debian_source bookworm boost1.81
  export POLDER_BOOST_CONTEXT_DIR=${cache:?}/bookworm-boost1.81/source/libs/context
}

need_zig() {
  need_conda_program zig 0.15.2
  export PATH=$PATH:${conda_bin:?} ZIG_GLOBAL_CACHE_DIR=$cache/zig-objects ZIG_LOCAL_CACHE_DIR=$cache/zig-objects
  # Each build folder has its own script for a compiler, and by their dates ccache would share nothing.
  export CCACHE_COMPILERCHECK=content
}

# For a target that no host here can run.
refuse_to_run() { die "${target:?} is only built here; copy ${bin:?}/$1 to that system to run it"; }
