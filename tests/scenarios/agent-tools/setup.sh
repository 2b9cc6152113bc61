# shellcheck shell=bash
jars=$(printf '/usr/share/java/%s.jar:' org.jacoco.core asm-all byte-buddy byte-buddy-agent mockito-core objenesis)
echo "$jars" > jars
# Debian's tools read no later class files.
"$JAVA_HOME/bin/javac" --release 17 -d . -cp "$jars" "$CASE"/*.java
"$JAVA_HOME/bin/jar" xf /usr/share/java/org.jacoco.agent.jar jacocoagent.jar
mkdir mockito-extensions
echo mock-maker-inline > mockito-extensions/org.mockito.plugins.MockMaker
