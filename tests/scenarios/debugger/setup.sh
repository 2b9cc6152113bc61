# shellcheck shell=bash
"$JAVA_HOME/bin/javac" -g -d . "$CASE"/*.java
"$JAVA_HOME/bin/javac" -g -d swapped -cp . "$CASE/swapped/Swapped.java"
