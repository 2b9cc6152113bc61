# shellcheck shell=bash
# The tools under test do the compiling.
