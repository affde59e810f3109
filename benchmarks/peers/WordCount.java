import java.io.IOException;
import java.util.StringTokenizer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer;

/** Hadoop's classic word count, in local mode with two slots. Arguments: INPUT OUTPUT REDUCES. */
public final class WordCount {
    public static final class Words extends Mapper<LongWritable, Text, Text, IntWritable> {
        private static final IntWritable ONCE = new IntWritable(1);
        private final Text reused = new Text();

        @Override
        protected void map(LongWritable offset, Text line, Context out) throws IOException, InterruptedException {
            for (StringTokenizer words = new StringTokenizer(line.toString()); words.hasMoreTokens(); ) {
                reused.set(words.nextToken());
                out.write(reused, ONCE);
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        Configuration settings = new Configuration();
        settings.set("mapreduce.framework.name", "local");
        settings.setInt("mapreduce.local.map.tasks.maximum", 2);
        settings.setInt("mapreduce.local.reduce.tasks.maximum", 2);
        // By default the client looks for the end of the job only every five seconds, which would count against it.
        settings.setInt("mapreduce.client.completion.pollinterval", 20);

        Job job = Job.getInstance(settings, "word count");
        FileInputFormat.setInputPaths(job, arguments[0]);
        FileOutputFormat.setOutputPath(job, new Path(arguments[1]));
        job.setNumReduceTasks(Integer.parseInt(arguments[2]));
        job.setMapperClass(Words.class);
        job.setCombinerClass(IntSumReducer.class);
        job.setReducerClass(IntSumReducer.class);
        job.setOutputKeyClass(Text.class);
        job.setOutputValueClass(IntWritable.class);
        System.exit(job.waitForCompletion(false) ? 0 : 1);
    }
}
