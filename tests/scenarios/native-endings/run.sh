# shellcheck shell=bash
# What C code does as a class, a thread or the process ends.
for how in return exit; do
    $JAVA "-agentpath:$BUILT/library.so" -cp "$BUILT" Endings $how && echo "exit 0" || echo "exit $?"
done
