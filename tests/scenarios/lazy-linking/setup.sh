# shellcheck shell=bash
"$JAVA_HOME/bin/javac" -d . "$CASE"/*.java
rm Gone.class
truncate -s 40 Corrupt.class
