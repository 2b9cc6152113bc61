# shellcheck shell=bash
"$JAVA_HOME/bin/javac" -d before "$CASE/Client.java" "$CASE/before/Library.java"
"$JAVA_HOME/bin/javac" -d after "$CASE/after/Library.java"
cp before/Client*.class before/Heir.class after/
