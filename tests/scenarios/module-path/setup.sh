# shellcheck shell=bash
"$JAVA_HOME/bin/javac" -d exploded --module-source-path "$CASE/src" --add-exports lib/lib.inner=app -m app,lib
mkdir jars
"$JAVA_HOME/bin/jar" --create --file jars/lib.jar --module-version 1.2 -C exploded/lib .
"$JAVA_HOME/bin/jar" --create --file jars/app.jar --main-class app.Main -C exploded/app .
