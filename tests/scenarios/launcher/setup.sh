# shellcheck shell=bash
"$JAVA_HOME/bin/javac" -g -d classes "$CASE"/*.java
mkdir lib
"$JAVA_HOME/bin/jar" cf lib/library.jar -C classes Library.class
rm classes/Library.class
printf 'Main-Class: Probe\nClass-Path: lib/absent.jar lib/library.jar\nAdd-Opens: java.base/java.lang\n' > manifest
"$JAVA_HOME/bin/jar" cfm app.jar manifest -C classes .
