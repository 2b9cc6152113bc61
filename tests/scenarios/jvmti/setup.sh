# shellcheck shell=bash
cc -shared -fPIC -O1 -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux" "$CASE/agent.c" -o agent.so
"$JAVA_HOME/bin/javac" -d . "$CASE"/*.java
