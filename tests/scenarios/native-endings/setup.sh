# shellcheck shell=bash
cc -shared -fPIC -O1 -pthread -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux" "$CASE/library.c" -o library.so
"$JAVA_HOME/bin/javac" -d . "$CASE"/*.java
