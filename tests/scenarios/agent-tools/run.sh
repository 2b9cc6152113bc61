# shellcheck shell=bash
# Debian's JaCoCo, Byte Buddy and Mockito, and an agent that changes all that it can.
# mode: tiered
path=$(< "$BUILT/jars")$BUILT
for argument in "" negative; do
    $JAVA "-javaagent:$BUILT/jacocoagent.jar=destfile=covered.exec,append=false,includes=Covered" -cp "$BUILT" Covered $argument
    "$JAVA_HOME/bin/java" -cp "$path" Coverage covered.exec "$BUILT/Covered.class"
done
$JAVA -Dnet.bytebuddy.experimental=true -cp "$path" Advised
$JAVA -Dnet.bytebuddy.experimental=true -Djdk.attach.allowAttachSelf=true --add-opens java.base/java.util=ALL-UNNAMED -cp "$path" Mocked
$JAVA -Djdk.attach.allowAttachSelf=true -cp "$path" Everything "$CASE/Covered.java"
