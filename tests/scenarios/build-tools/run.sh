# shellcheck shell=bash
# Debian's own mvn and ant scripts build and test a project offline, each in a forked VM, from a home that rjit makes.
# mode: tiered
WANTED_VM=$($JAVA -XshowSettings:properties -version 2>&1 | sed -n 's/^ *java.vm.name = //p')
export WANTED_VM
if [[ $WANTED_VM == rjit* ]]; then
    $JAVA --make-home home
    export JAVA_HOME=$PWD/home
fi
cp -r "$CASE/project" .
cd project || exit

newest() { find "/usr/share/maven-repo/org/apache/maven/plugins/maven-$1-plugin" -mindepth 1 -maxdepth 1 -printf '%f\n' | sort -V | tail -1; }
versions=()
for plugin in resources compiler surefire; do versions+=("-D$plugin=$(newest $plugin)"); done
# Maven writes into its local repository, so it gets one of links.
cp -rs /usr/share/maven-repo ../repository
mvn --offline --batch-mode -Dmaven.repo.local=../repository "${versions[@]}" test > maven.log || cat maven.log
grep -oE 'Tests run: [0-9]+, Failures: [0-9]+, Errors: [0-9]+|BUILD [A-Z]+' maven.log
# From JDK 24, no VM accepts the security manager that the script asks for.
if $JAVA -Djava.security.manager=allow -version &> /dev/null; then
    ant > ant.log || cat ant.log
else
    "$JAVA_HOME/bin/java" -cp /usr/share/ant/lib/ant-launcher.jar -Dant.home=/usr/share/ant org.apache.tools.ant.launch.Launcher > ant.log || cat ant.log
fi
grep -oE 'Tests run: [0-9]+, Failures: [0-9]+, Errors: [0-9]+|BUILD [A-Z]+' ant.log
