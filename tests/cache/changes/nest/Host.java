/** It no longer lists the classes that claim it as their host. */
class Host {}
