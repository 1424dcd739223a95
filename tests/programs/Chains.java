import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.function.IntUnaryOperator;

/**
 * Chains MILLISECONDS SCENARIO...: runs each scenario for so much CPU time. Their chains of calls
 * are known, and each call is on a line that names its callee. A later number is a new time.
 */
public class Chains {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static final Item[] ITEMS = {new Book(), new Pen(), new Ink()};
    static final String[] WORDS = {"a".repeat(200) + "b", "a".repeat(200) + "c"};
    static final long[] FROM = new long[512];
    static final long[] TO = new long[512];
    public static volatile int sink;
    static Object kept;

    interface Item {
        int price(int seed);
    }

    static class Book implements Item {
        public int price(int seed) {
            return seed * 31 + 1;
        }
    }

    static class Pen implements Item {
        public int price(int seed) {
            return tax(seed) + 2;
        }
    }

    static class Ink implements Item {
        public int price(int seed) {
            return seed ^ seed >>> 3;
        }
    }

    static int tax(int seed) {
        return seed / 7;
    }

    static int checkout(int seed) {
        for (Item item : ITEMS)
            seed = item.price(seed);
        return seed;
    }

    static int compare(int seed) {
        return WORDS[seed & 1].compareTo(WORDS[~seed & 1]);
    }

    static void copy(int seed) {
        System.arraycopy(FROM, 0, TO, 0, 256 + (seed & 255));
    }

    /** Tiny calls, so that many samples fall in prologues, epilogues and stubs. */
    static void steady() {
        int seed = sink;
        for (int i = 0; i < 2000; i++) {
            seed = checkout(seed);
            seed += compare(i);
            copy(seed);
        }
        sink = seed;
    }

    static int grow(int seed) {
        return (int) Math.exp(seed & 7);
    }

    static int classify(Object thing) {
        return (thing instanceof Comparable ? 1 : 0) + (thing instanceof Runnable ? 2 : 0);
    }

    static int allocate(int seed) {
        kept = new int[seed & 7];
        return kept.hashCode();
    }

    /** As steady(), with calls of the VM's own code, around which compiled code may push words. */
    static void assorted() {
        int seed = sink;
        for (int i = 0; i < 500; i++) {
            seed = checkout(seed);
            seed += compare(i);
            copy(seed);
            seed += grow(i);
            seed += classify(WORDS[i & 1]);
            if (i % 16 == 0)
                seed += allocate(i);
        }
        sink = seed;
    }

    static int spin(int seed) {
        for (int i = 0; i < 50_000; i++)
            seed = seed * 31 + (seed >>> 7);
        return seed;
    }

    static int descend(int depth) {
        if (depth > 1)
            return descend(depth - 1) + 1;
        return spin(sink);
    }

    static void deep() {
        sink = descend(500);
    }

    static void lambda() {
        IntUnaryOperator operator = seed -> spin(seed);
        sink = operator.applyAsInt(sink);
    }

    static void größe𠮷() {
        sink = spin(sink);
    }

    /** Works in C, and calls back(). */
    static native int down(int seed);

    static int back(int seed) {
        return spin(seed);
    }

    static void jni() {
        sink = down(sink);
    }

    /** Loads one numbered copy of a class. */
    static class Loader extends ClassLoader {
        static final String PATTERN = "Made0000000";
        static byte[] template;
        static int count;

        Class<?> next() throws Exception {
            if (template == null)
                template = Chains.class.getResourceAsStream(PATTERN + ".class").readAllBytes();
            String name = String.format("Made%07d", ++count);
            byte[] bytes = new String(template, "ISO-8859-1").replace(PATTERN, name)
                                   .getBytes("ISO-8859-1");
            return defineClass(name, bytes, 0, bytes.length);
        }
    }

    public static int even(int seed) {
        return spin(seed);
    }

    public static int odd(int seed) {
        return spin(seed);
    }

    /** Each class takes the addresses of an earlier one. A witness shows its number's parity. */
    static void unloading() throws Exception {
        System.gc();
        for (int i = 0; i < 100; i++) {
            var constructor = new Loader().next().getDeclaredConstructor();
            constructor.setAccessible(true);
            ((IntUnaryOperator) constructor.newInstance()).applyAsInt(Loader.count);
        }
    }

    static class Shape {
        int area() {
            return 1;
        }
    }

    static class Circle extends Shape {
        int area() {
            return 3;
        }
    }

    static Shape shape = new Shape();

    /** Loads a second shape while its compiled caller, which has relied on one, waits. */
    static int surprise(boolean now, long end) {
        if (!now)
            return 0;
        try {
            shape = (Shape) Class.forName("Chains$Circle").getDeclaredConstructor().newInstance();
        } catch (ReflectiveOperationException error) {
            throw new AssertionError(error);
        }
        while (THREADS.getCurrentThreadCpuTime() < end)
            sink = spin(sink);
        return 1;
    }

    static int trusting(boolean now, long end) {
        int sum = shape.area();
        sum += surprise(now, end);
        return sum + shape.area();
    }

    static void deoptimised(long nanoseconds) {
        for (int i = 0; i < 50_000; i++)
            sink += trusting(false, 0);
        sink = trusting(true, THREADS.getCurrentThreadCpuTime() + nanoseconds);
    }

    static void thawed() {
        Thread.yield();
        for (int i = 0; i < 20; i++)
            sink = spin(sink);
    }

    static void frozen(int depth) {
        if (depth > 1)
            frozen(depth - 1);
        else
            thawed();
    }

    static void virtual() throws Exception {
        Runnable work = () -> frozen(100);
        var start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        for (int i = 0; i < 10; i++)
            ((Thread) start.invoke(null, work)).join();
    }

    static void once(String scenario) throws Exception {
        switch (scenario) {
        case "steady": steady(); break;
        case "assorted": assorted(); break;
        case "deep": deep(); break;
        case "lambda": lambda(); break;
        case "text": größe𠮷(); break;
        case "jni": jni(); break;
        case "unloading": unloading(); break;
        default: throw new IllegalArgumentException(scenario);
        }
    }

    static void run(String scenario, long nanoseconds) throws Exception {
        long end = THREADS.getCurrentThreadCpuTime() + nanoseconds;
        do {
            once(scenario);
        } while (THREADS.getCurrentThreadCpuTime() < end);
    }

    static void pause(String place) throws Exception {
        System.out.println(place);
        System.in.read();
    }

    public static void main(String[] arguments) throws Exception {
        long nanoseconds = 0;
        for (int i = 0; i < arguments.length; i++) {
            if (Character.isDigit(arguments[i].charAt(0)))
                nanoseconds = Long.parseLong(arguments[i]) * 1_000_000;
            else if (arguments[i].startsWith("at-"))
                pause(arguments[i]);
            else if (arguments[i].endsWith(".so"))
                System.load(arguments[i]);
            else if (arguments[i].equals("deoptimised"))
                deoptimised(nanoseconds);
            else if (arguments[i].equals("virtual"))
                for (long done = 0; done < nanoseconds; done += 10_000_000)
                    virtual();
            else
                run(arguments[i], nanoseconds);
        }
    }
}

class Made0000000 implements IntUnaryOperator {
    public int applyAsInt(int number) {
        int seed = number;
        for (int i = 0; i < 10; i++)
            seed = Integer.bitCount(number) % 2 == 0 ? Chains.even(seed) : Chains.odd(seed);
        return Chains.sink = seed;
    }
}
