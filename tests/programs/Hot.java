/** Hot MILLISECONDS [wait]: two methods for the JVM to compile. */
public class Hot {
    static final int TURNS = Integer.getInteger("turns", 100_000);

    static long spin(long seed) {
        for (int i = 0; i < TURNS; i++)
            seed = seed * 31 + (seed >>> 7);
        return seed;
    }

    static long outer(long seed) {
        return spin(seed) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        var threads = java.lang.management.ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + Long.parseLong(arguments[0]) * 1_000_000;
        long seed = 1;
        while (threads.getCurrentThreadCpuTime() < end)
            for (int i = 0; i < 20; i++)
                seed = outer(seed);
        System.out.println("done " + seed);
        if (arguments.length > 1)
            System.in.read();
    }
}
