# shellcheck shell=bash
"$JAVA_HOME/bin/javac" -d . "$CASE"/*.java
