import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;

/** Runs one Streaming job for each line of standard input, whose arguments NUL separates, and prints its status. */
public final class RunStreaming {
    public static void main(String[] unused) throws Exception {
        for (String line : new String(System.in.readAllBytes(), StandardCharsets.UTF_8).split("\n")) {
            Configuration settings = new Configuration();
            settings.setInt("mapreduce.client.completion.pollinterval", 10);
            settings.setInt("mapreduce.client.progressmonitor.pollinterval", 10);
            settings.setInt("mapreduce.task.io.sort.mb", 2);
            int status;
            try {
                status = ToolRunner.run(settings, new StreamJob(), line.split("\0", -1));
            } catch (Exception uncaught) {
                status = 1; // as the JVM would exit
            }
            System.out.println("status " + status);
        }
        System.exit(0);
    }
}
